"""Finds the few moves that level the fleet, lower its cost, or let it survive a loss. It only proposes."""
