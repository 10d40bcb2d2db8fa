"""The local search: a fitness laid out for the kernels, and the schedules that drive them."""
