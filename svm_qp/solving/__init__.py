"""Problem → guess → pool → condition → CVXPY model → refine → certify → Solution"""
