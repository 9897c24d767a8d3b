# The chart renders with no values at all.
{}
