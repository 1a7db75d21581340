"""What `mtiac profile` shows. `kernels` sums up the logged launches and `bottleneck` names the limit; `text` writes
that for a terminal, and `page` and `charts` as HTML.
"""
