"""Facts about IR that several passes need. Some build the code that computes one; none alters an operation."""
