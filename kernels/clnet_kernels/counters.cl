// Counters that the work-items of a task share in local memory.

// Adds to a counter, and returns what it held. A CPU's atomics are dear, and one work-item needs none.
uint add(local uint *counter, const uint amount)
{
    if (get_local_size(0) > 1)
        return atomic_add(counter, amount);
    const uint held = *counter;
    *counter = held + amount;
    return held;
}
