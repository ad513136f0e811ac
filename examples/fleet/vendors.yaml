variants:
  - name: acme  # flat JSON, in Fahrenheit and epoch milliseconds
    when: has(record.tempF)
    fields:
      device: record.dev_id
      taken_at: {from: record.ts, epoch: ms}
      celsius: {from: record.tempF, unit: degF, to: degC}

  - name: borealis  # XML that names its unit, in the plant's local time
    when: has(record.data)
    fields:
      device: record.meta.serial
      taken_at: {from: record.meta.clock, format: "%d.%m.%Y %H:%M:%S", zone: Europe/Helsinki}
      celsius:
        from: record.data.temperature.value
        unit: record.data.temperature.unit
        units: {K: kelvin, C: degC}
        to: degC

  - name: cinder  # a binary frame, read by cinder.c
    when: record.startsWith(b"\xc1")
    module: cinder@1.0.0
    fields:
      device: '"cinder-" + string(record.serial)'
      taken_at: {from: record.seconds, epoch: s}
      celsius: record.centidegrees / 100

derive:
  overheated: record.celsius > 80.0

rules:
  - name: plausible
    check: record.celsius > -90.0
