version: v2
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    strategy: all
    out: .
    opt:
      - outputServices=grpc-js
      - useExactTypes=false
      - useDate=true
      - forceLong=number
      - stringEnums=true
      - esModuleInterop=true
      - importSuffix=.js
      - env=node
      - annotateFilesWithVersion=false
