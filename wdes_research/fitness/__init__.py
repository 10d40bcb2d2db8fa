"""What a search minimises: built-in terms that the kernels know, and users' functions."""
