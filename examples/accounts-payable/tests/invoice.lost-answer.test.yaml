description: If the ERP's answer is lost, a person is asked, and the payment is not sent again.
input: {document: {$file: invoice.pdf}}
outputs:
  read: {supplier: Quillmoor Paper Ltd, number: INV-4, total: 120, confidence: 0.95}
errors:
  pay: {message: The connection broke., outcome_unknown: true}
expect:
  status: waiting
  steps:
    pay: {attempts: 1, task: {reason: unknown_outcome, queue: approvers}}
