name: briefing
description: Answers a question about a city from three lookups made in parallel. Its facts are sample data.
input_schema:
  type: object
  properties:
    question:
      type: string
      title: Question
      description: About Lisbon, Nairobi, Osaka, Oslo, Lima or Toronto.
  required: [question]
nodes:
  parse:
    tool: demo_parse_question
    input: {question: "{{ input.question }}"}
    output_schema:
      type: object
      properties:
        city: {title: City, enum: [Lisbon, Nairobi, Osaka, Oslo, Lima, Toronto]}
      required: [city]
    review:
      prompt: Which city is this question about?
  weather:
    tool: demo_weather
    input: {city: "{{ parse.city }}"}
  news:
    tool: demo_news
    input: {city: "{{ parse.city }}"}
  purpose:
    tool: classify
    needs: [parse]
    config: {examples: demo-questions}
    input: {text: "{{ input.question }}"}
    review:
      below: 0.9
      prompt: "Is this trip for {{ output.label }}?"
  report:
    tool: echo
    input:
      title: "{{ parse.city }}, for {{ purpose.label }}"
      text: "It is {{ weather.sky }} and {{ weather.celsius }} °C. In the news: {{ news.headline }}."
      source: "{{ weather.source }}"
output: "{{ report }}"
