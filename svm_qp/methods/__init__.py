"""Each method goes from pieces to a point near their optimum. Nothing that it says is trusted."""
