"""What is asked: the data, what the user knows, and the protocols through which the solver sees both."""
