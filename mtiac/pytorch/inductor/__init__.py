"""The use of PyTorch's internals: of Inductor, and of Dynamo before it.

Inductor lowers, fuses and writes Triton as it would for a GPU. The graph that it then emits calls our launchers in
place of its own. All that steers it is in force only while it compiles for this backend.
"""
