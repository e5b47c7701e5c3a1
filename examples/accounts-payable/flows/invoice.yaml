name: invoice
description: Reads an invoice, has it checked and approved, pays it once, and waits for the ERP to confirm the payment.
subject: "{{ read.supplier }}"
input_schema:
  type: object
  properties:
    document: {type: object, format: attachment}
  required: [document]
  additionalProperties: false
nodes:
  read:
    description: A clerk checks what the model is unsure of, and every large invoice.
    tool: extract
    config:
      examples: invoices
      schema:
        type: object
        properties:
          supplier: {type: string, minLength: 1}
          number: {type: string, minLength: 1}
          total: {type: number, exclusiveMinimum: 0}
        required: [supplier, number, total]
    review:
      below: 0.9
      when: "{{ output.total > 1000 }}"
      queue: clerks
      prompt: Do these fields match the invoice?
  pay:
    description: A large sum needs a second person, who may say no. A POST is sent at most once.
    tool: http
    config: {connection: erp, method: POST, url: /payments}
    input:
      json:
        reference: "{{ run.id }}"
        supplier: "{{ read.supplier }}"
        number: "{{ read.number }}"
        amount: "{{ read.total }}"
    retry: {attempts: 3}
    review:
      before: "{{ read.total > 1000 }}"
      queue: approvers
      prompt: "Pay {{ '%.2f' % read.total }} to {{ read.supplier }} for invoice {{ read.number }}?"
      editable: []
      exclude_deciders_of: [read]
      on_reject: skip
  confirmed:
    description: The ERP's webhook posts this event. After three days of silence, an approver looks it up.
    tool: event
    config: {name: payment.booked, seconds: 259200}
    input: {key: "{{ pay.body.id }}"}
    review: {queue: approvers, prompt: "Has the ERP booked payment {{ pay.body.id }}?"}
  paid:
    tool: echo
    input: {booking: "{{ confirmed.data.booking }}", amount: "{{ read.total }}"}
  declined:
    tool: echo
    when: "{{ run.decisions.pay.action == 'reject' }}"
    input: {by: "{{ run.decisions.pay.by }}", reason: "{{ run.decisions.pay.comment }}"}
output:
  invoice: "{{ read.number }}"
  paid: "{{ paid }}"
  declined: "{{ declined }}"
