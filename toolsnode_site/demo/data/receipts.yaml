name: receipts
description: Reads a receipt's shop, date and total, and asks a person about any field that is in doubt.
input_schema:
  type: object
  properties:
    document: {type: object, format: attachment, title: Receipt, description: A PDF or a photo.}
  required: [document]
nodes:
  read:
    tool: extract
    config:
      examples: demo-receipts
      schema:
        type: object
        properties:
          shop: {type: string, title: Shop}
          date: {type: string, format: date, title: Date}
          total: {type: number, title: Total}
        required: [shop, date, total]
    input: {document: "{{ input.document }}"}
    review:
      below: 0.8
      queue: receipts
      prompt: Do these fields match the receipt?
output:
  shop: "{{ read.shop }}"
  date: "{{ read.date }}"
  total: "{{ read.total }}"
