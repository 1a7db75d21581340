"""What passes share to make IR: views, commands, and the code for one lane of a tensor."""
