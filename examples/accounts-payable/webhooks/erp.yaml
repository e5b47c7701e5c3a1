kind: webhook
name: erp
user: erp
event: payment.booked
event_key: "{{ input.payment }}"
secret_credential: erp_webhook
