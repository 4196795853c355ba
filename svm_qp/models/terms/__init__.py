"""The primal under the user's own constraints and penalties."""
