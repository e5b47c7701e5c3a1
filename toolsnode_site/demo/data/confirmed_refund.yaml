name: confirmed_refund
description: Pays a refund, and waits for the event with which a stand-in bank confirms it. No money moves.
input_schema:
  type: object
  properties:
    order: {type: string, title: Order, description: An order from A-1001 to A-1006.}
    amount: {type: number, title: Amount, exclusiveMinimum: 0}
  required: [order, amount]
nodes:
  pay:
    tool: demo_refund
    input: {order: "{{ input.order }}", amount: "{{ input.amount }}"}
  confirmed:
    tool: event
    config: {name: demo.refund_confirmed, seconds: 600}
    input: {key: "{{ pay.receipt }}"}
    fallback: {output: {data: {status: unconfirmed}}}
output:
  amount: "{{ pay.amount }}"
  receipt: "{{ pay.receipt }}"
  bank: "{{ confirmed.data.status }}"
