version: v2
modules:
  - path: proto
  - path: .cache/proto # written by `make generate`
lint:
  use:
    - STANDARD
    - COMMENT_RPC
    - COMMENT_SERVICE
  except:
    # A get answers the bare object, and an action with nothing to say answers Empty.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
