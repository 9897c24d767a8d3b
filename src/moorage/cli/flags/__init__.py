"""Declaring, parsing and describing flags, by the rules of Go's pflag."""
