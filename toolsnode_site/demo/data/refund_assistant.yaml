name: refund_assistant
description: >-
  An agent looks up an order, refunds it, waits for the bank's event, and drafts the reply.
  Its model is a scripted stand-in, and no money moves.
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
    tool: agent
    # The layer answers in a model's place. For a real model, remove it, `base_url` and `model`.
    middleware: [demo_scripted_model]
    config:
      base_url: https://scripted-stand-in.invalid/v1
      model: scripted-stand-in
      max_turns: 5
      tools:
        get_order: {tool: demo_get_order}
        track_parcel:
          tool: demo_track_parcel
          retry: {attempts: 2, backoff: 0.5}
          fallback: {output: {parcel: unknown}}
        refund:
          flow: confirmed_refund
          description: Refunds an order, and returns once the bank has confirmed it.
          review:
            before: "{{ item.arguments.amount > 50 }}"
            editable: [amount]
            queue: refunds
            prompt: "Refund order {{ item.arguments.order }}?"
    input:
      system: >-
        You answer a shop's customers. Look up the order and its parcel. Refund what was paid if the parcel is lost,
        or if the order is at most 30 days old. Then write a short reply.
      prompt: "{{ input.request }}"
    review:
      when: true
      queue: refunds
      prompt: Send this reply to the customer?
  reply:
    tool: echo
    input: {text: "{{ assistant.text }}"}
output: "{{ reply }}"
