version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    # A call that answers with one resource returns that resource, so that REST's `data` is the resource itself.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
  ignore_only:
    # The stream takes the same message as the single call, a get the same as a delete, and both reads of an attempt its id.
    RPC_REQUEST_STANDARD_NAME:
      - proto/hookwharf/v1/accounts.proto
      - proto/hookwharf/v1/deliveries.proto
      - proto/hookwharf/v1/emit.proto
breaking:
  use:
    - FILE
