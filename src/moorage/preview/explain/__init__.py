"""Why one binding goes where it does, and what would make it fit."""
