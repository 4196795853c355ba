"""Questions asked of solutions: do they agree, how good is another model, and what does C change."""
