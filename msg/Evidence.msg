# One of the facts behind a decision: numbers, or else a word.
string name       # ends in its unit, as in peak_force_N
float64[] values
string text
