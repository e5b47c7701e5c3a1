description: The clerk's total is the one that is approved and paid, and the clerk may not approve it.
input: {document: {$file: invoice.pdf}}
outputs:
  read: {supplier: Brindlewick Tools Ltd, number: INV-2, total: 4800, confidence: 0.95}
  pay: {status: 201, body: {id: p-2}}
decisions:
  read: {action: edit, by: clerk, output: {supplier: Brindlewick Tools Ltd, number: INV-2, total: 4200}}
  pay: {action: accept, by: approver}
events:
  confirmed: {booking: B-2}
expect:
  output: {paid: {booking: B-2, amount: 4200}, declined: null}
  steps:
    read: {task: {queue: clerks}}
    pay: {task: {queue: approvers, excluded: [clerk]}, input: {json: {amount: 4200}}, attempts: 1}
    confirmed: {input: {key: p-2}}
