kind: queue
name: clerks
guidelines: |
  Compare each field with the invoice. The total is the amount still to pay, after tax and any deposit.
  Reject a document that is not an invoice.
