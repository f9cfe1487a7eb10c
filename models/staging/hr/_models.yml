models:
  - name: stg_hr__employees
    description: One row for each employee in the current snapshot.
    data_tests:
      - unique_key: {arguments: {columns: [emp_no], sequence: emp_no}}
    columns:
      - &emp_no {name: emp_no, description: The employee's number.}
      - {name: department, description: The employee's department.}
      - {name: has_left, description: Whether the employee has left.}

  - name: stg_hr__salaries
    description: One row for each employee with a salary in the current snapshot.
    data_tests:
      - unique_key: {arguments: {columns: [emp_no], sequence: emp_no}}
    columns:
      - *emp_no
      - name: salary
        description: The salary band, in lower case.
        data_tests:
          - relationships:
              arguments: {to: ref('salary_bands'), field: salary}
              config: {severity: warn}
