"""Tables in text: their fields, their numbers, their layout and their body."""
