"""One pass over independent samples from a finite alphabet, as a Markov chain on the algorithm's states."""
