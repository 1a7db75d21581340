"""The passes before conversion, on tensors: they expose the structure of addresses, masks and programs."""
