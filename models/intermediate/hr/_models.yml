models:
  - name: int_hr__staff
    description: One row for each employee, including any with no salary on record.
    data_tests:
      - unique_key: {arguments: {columns: [emp_no], sequence: emp_no}}
    columns:
      - {name: emp_no, description: The employee's number.}
      - {name: department, description: The employee's department.}
      - {name: salary, description: The salary band. NULL if none is on record.}
      - {name: has_left, description: Whether the employee has left.}
