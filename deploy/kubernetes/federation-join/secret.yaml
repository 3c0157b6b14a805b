# Fill this in before applying it, and keep the result out of version control. An empty value means "not set".
# A later change needs no restart.
apiVersion: v1
kind: Secret
metadata:
  name: fleetport-federation-join
  namespace: neuvector
stringData:
  # For metrics, best a user with the role reader.
  CTRL_USERNAME: admin
  CTRL_PASSWORD: ''
  # An API key, as NAME:SECRET, is used in place of that user. Each call with it costs the controller a slow hash.
  CTRL_API_KEY: ''
  # The join needs an admin: this key, or else this user, or else the credentials above.
  JOIN_API_KEY: ''
  JOIN_USERNAME: ''
  JOIN_PASSWORD: ''
  # One of these two. A token lasts 60 minutes by default; a URL is asked before each attempt.
  JOIN_TOKEN: ''
  JOIN_TOKEN_URL: ''
