name: moderation
description: Publishes or removes a comment, and asks a person when the classifier is unsure.
input_schema:
  type: object
  properties:
    comment: {type: string, title: Comment, maxLength: 10000}
  required: [comment]
nodes:
  extract:
    tool: demo_extract_text
    input: {comment: "{{ input.comment }}"}
  words:
    tool: keywords
    config:
      words: [idiot, moron, stupid, loser, pathetic, trash, shut up, free, cheap, discount, click, prize]
    input: {text: "{{ extract.text }}"}
  classify:
    tool: classify
    needs: [words]
    config: {examples: demo-comments}
    input: {text: "{{ extract.text }}"}
    review:
      below: 0.8
      queue: moderation
      prompt: "The classifier says this comment is “{{ output.label }}”. Is that right?"
  disposition:
    tool: echo
    input:
      action: "{{ 'publish' if classify.label == 'ok' else 'remove' }}"
      label: "{{ classify.label }}"
      flagged_words: "{{ words.hits }}"
output: "{{ disposition }}"
