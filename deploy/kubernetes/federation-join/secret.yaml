# Fill this in before applying it, and keep the result out of version control. An empty value means "not set".
apiVersion: v1
kind: Secret
metadata:
  name: fleetport-federation-join
  namespace: neuvector
stringData:
  # An API key, as NAME:SECRET, is used in place of the user and password. It cannot lock an account.
  CTRL_API_KEY: ''
  CTRL_USERNAME: admin
  CTRL_PASSWORD: ''
  # One of these two. A token lasts 60 minutes by default; a URL is asked before each attempt.
  JOIN_TOKEN: ''
  JOIN_TOKEN_URL: ''
