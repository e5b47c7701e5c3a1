description: A small invoice that the model is sure of is paid without asking anyone.
input: {document: {$file: invoice.pdf}}
outputs:
  read: {supplier: Quillmoor Paper Ltd, number: INV-1, total: 1000, confidence: 0.95}
  pay: {status: 201, body: {id: p-1}}
events:
  confirmed: {booking: B-1}
expect:
  output: {paid: {booking: B-1, amount: 1000}, declined: null}
  steps:
    read: {task: null}
    pay: {task: null}
