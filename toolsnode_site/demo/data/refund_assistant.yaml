name: refund_assistant
description: Looks up an order with tool calls, and refunds it once a person approves. No money moves.
input_schema:
  type: object
  properties:
    request:
      type: string
      title: Request
      description: A customer's message that names an order from A-1001 to A-1006.
  required: [request]
nodes:
  assistant:
    tool: demo_assistant
    input: {request: "{{ input.request }}"}
  lookups:
    tool: tool_calls
    input: {message: "{{ assistant.message }}"}
    config:
      tools:
        get_order: {tool: demo_get_order}
        track_parcel:
          tool: demo_track_parcel
          retry: {attempts: 2, backoff: 0.5}
          fallback: {output: {parcel: unknown}}
  proposal:
    tool: demo_propose_refund
    input: {messages: "{{ lookups.messages }}", within_days: 30}
  refund:
    tool: demo_refund
    when: "{{ proposal.amount > 0 }}"
    input: {order: "{{ proposal.order }}", amount: "{{ proposal.amount }}"}
    review:
      before: true
      editable: [amount]
      queue: refunds
      lead: [input.request]
      prompt: "Refund order {{ proposal.order }} ({{ proposal.item }})?"
  reply:
    tool: echo
    optional: [refund]
    input:
      refunded: "{{ refund.amount or 0 }}"
      text: >-
        {{ 'Your refund is on its way, with the receipt ' ~ refund.receipt ~ '.' if refund
        else 'We are sorry: we cannot refund order ' ~ proposal.order ~ '.' }}
output: "{{ reply }}"
