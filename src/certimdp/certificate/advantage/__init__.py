"""The advantage bound: what changes of action could gain."""
