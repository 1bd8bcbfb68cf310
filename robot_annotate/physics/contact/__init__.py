"""Contact and carried loads, from the wrench, the joint efforts and a tactile array."""
