# A private certificate authority under cert-manager. Install the chart with --set tls.issuerRef.name=hookwharf-ca.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hookwharf-self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: hookwharf-ca
spec:
  isCA: true
  commonName: hookwharf-ca
  secretName: hookwharf-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256}
  issuerRef: {name: hookwharf-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hookwharf-ca
spec:
  ca: {secretName: hookwharf-ca}
