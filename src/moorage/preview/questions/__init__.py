"""What can be asked beyond a plan: is it worse, is a rule broken, is each loss survived, what room is left."""
