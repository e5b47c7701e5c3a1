name: comment_audit
description: Audits the comment classifier, for the quality page. The demo simulates its reviewer.
input_schema:
  type: object
  properties:
    text: {type: string, title: Comment, maxLength: 10000}
  required: [text]
nodes:
  classify:
    tool: classify
    config: {examples: demo-comments}
    review:
      below: 0.8  # A guess, until a certified threshold is published in its place.
      audit: 1  # Every step, to gather a first sample quickly. A flow in use would go on at about 0.1.
      queue: simulated
