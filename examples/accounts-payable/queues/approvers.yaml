kind: queue
name: approvers
guidelines: |
  Approve an invoice only if we ordered and received what it lists. If you decline it, say why.
