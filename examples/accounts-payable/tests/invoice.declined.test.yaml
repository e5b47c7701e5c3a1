description: A declined invoice is not paid, and its run does not fail.
input: {document: {$file: invoice.pdf}}
outputs:
  read: {supplier: Ossary Lighting Ltd, number: INV-3, total: 9000, confidence: 0.95}
decisions:
  read: accept
  pay: {action: reject, by: approver, comment: We did not order this.}
expect:
  status: succeeded
  output: {paid: null, declined: {by: approver, reason: We did not order this.}}
  steps: {pay: skipped, confirmed: skipped}
