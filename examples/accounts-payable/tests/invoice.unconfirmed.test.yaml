description: If no confirmation comes, a person is asked.
input: {document: {$file: invoice.pdf}}
outputs:
  read: {supplier: Quillmoor Paper Ltd, number: INV-5, total: 120, confidence: 0.95}
  pay: {status: 201, body: {id: p-5}}
events:
  confirmed: timeout
expect:
  status: waiting
  steps:
    confirmed: {error: {kind: timeout}, task: {queue: approvers}}
