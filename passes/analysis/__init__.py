"""Facts about IR that several passes need. Nothing here changes what a kernel does."""
