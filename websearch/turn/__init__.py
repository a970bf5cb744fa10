"""One model turn, in no dialect."""
