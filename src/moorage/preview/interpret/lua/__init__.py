"""Runs the Lua scripts of ResourceInterpreterCustomizations, in a process of their own."""
