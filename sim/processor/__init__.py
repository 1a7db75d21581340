"""The Command Processor: commands, circular buffers and meetings of PEs, and the rules for when each may go on."""
