// Context likelihood of relatedness: each MI as z-scores within its row and its column.
// NumPy twin: clnet_aracne/numpy_backend.py. Sums are integers, and the only float operations are ones
// that OpenCL rounds exactly, so every device gives the same scores.
#include "launch.cl"

#pragma OPENCL FP_CONTRACT OFF

// The host defines MOMENT_SHIFT: the bits dropped from MI, so that a sum of squares fits 64 bits.

// moments[line] = (sum, sum of squares) of mi[line * line_step + i * step], leaving out a gene's MI with
// itself. The lines are a tile's rows or its columns. One task is `span` lines.
kernel void line_moments(TASKS, global const int *restrict mi, const uint lines, const uint line_step,
                         const uint length, const uint step, global ulong2 *restrict moments, const uint span)
{
    EACH(line, TASK * span, min(lines, (TASK + 1) * span)) {
        ulong sum = 0, squares = 0;
        for (uint i = 0; i < length; i++) {
            const ulong value = max(mi[line * line_step + i * step], 0) >> MOMENT_SHIFT;
            sum += value;
            squares += value * value;
        }
        moments[line] = (ulong2)(sum, squares);
    }
}

// `line` is (mean, score units per unit of MI).
long z_score(const int mi, const float2 line)
{
    return (long)fmax(((float)(mi >> MOMENT_SHIFT) - line.x) * line.y, 0.0f);
}

long whole_root(const long value)
{
    long root = (long)sqrt((float)value);
    while (root * root > value)
        root--;
    while ((root + 1) * (root + 1) <= value)
        root++;
    return root;
}

// One task is one regulator.
kernel void add_scores(TASKS, global const int *restrict mi, const uint columns,
                       global const float2 *restrict by_row, global const float2 *restrict by_column,
                       global long *restrict scores)
{
    EACH(column, 0, columns) {
        const uint pair = TASK * columns + column;
        const long zr = z_score(mi[pair], by_row[TASK]), zt = z_score(mi[pair], by_column[column]);
        scores[pair] += whole_root(zr * zr + zt * zt);
    }
}
