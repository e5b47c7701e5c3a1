"""Single sign-on by OpenID Connect: asking the provider who a person is, and giving them their account."""
