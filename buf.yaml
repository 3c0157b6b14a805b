version: v2
modules:
  - path: proto
lint:
  use: [STANDARD, COMMENTS]
  # RPCs return the resource itself, as Google's API design guide advises.
  except: [RPC_RESPONSE_STANDARD_NAME, RPC_REQUEST_RESPONSE_UNIQUE]
  ignore: [proto/google, proto/grpc]
breaking:
  use: [FILE]
