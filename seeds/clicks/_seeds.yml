seeds:
  - name: device_names
    description: The names that sites send for devices, and the kind that each one is.
    columns:
      - {name: device_name, description: "The device's name as sent, in lower case.", data_tests: [unique]}
      - {name: device, description: The kind of device.}

  - name: user_agent_patterns
    description: >
      Model-labelled patterns that classify a user-agent string. They apply to a name that is not in
      `device_names`.
    columns:
      - name: pattern
        description: A SQL `like` pattern for the user-agent string, in lower case.
        data_tests: [unique]
      - {name: device, description: The kind of device that a matching string comes from.}
      - {name: priority, description: "Of the patterns that match, the lowest number decides. Use 1 or more."}
