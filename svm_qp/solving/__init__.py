"""From a problem to a certified solution: plan.py chooses the steps, and run.py takes them."""
