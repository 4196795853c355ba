"""Each reduction turns pieces into smaller or better-behaved pieces, and has an inverse."""
