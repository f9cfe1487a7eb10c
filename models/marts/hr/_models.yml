models:
  - name: hr_department_salary_left
    description: One row for each employee, including any with no salary on record.
    data_tests:
      - unique_key: {arguments: {columns: [emp_no], sequence: emp_no}}
    columns:
      - &department {name: department, data_type: string, description: The employee's department.}
      - name: salary
        data_type: string
        description: The salary band. NULL if none is on record.
        data_tests:
          - not_null: {config: {severity: warn}}
      - name: left
        quote: true
        data_type: int64
        description: 1 if the employee has left, else 0.
        constraints: &required [{type: not_null}]
      - name: emp_no
        data_type: int64
        description: The employee's number. It is not in the delivered file.
        constraints: *required

  - name: hr_attrition
    description: One row for each department and salary band.
    config:
      meta:
        cards:
          - {title: Employees, value: employees, note: Past and present.}
          - {title: Leavers, value: leavers}
          - {title: Attrition, value: leavers, per: employees, format: percent}
        charts:
          - {title: Attrition by department, type: bar, x: department, y: leavers, per: employees, format: percent}
          - {title: Attrition by salary, type: bar, x: salary, y: leavers, per: employees, format: percent}
        tables:
          - title: Attrition by department and salary
            columns: [department, salary, employees, leavers, {value: attrition_rate, format: percent}]
            order_by: [attrition_rate desc]
    data_tests:
      - unique_key: {arguments: {columns: [department, salary]}}
      - adds_up_to_loaded_rows:
          name: every_employee_is_counted_once
          arguments: {total: sum(employees), source_name: hr.employees}
    columns:
      - *department
      - {name: salary, data_type: string, description: The salary band. NULL if none is on record.}
      - {name: employees, data_type: int64, description: "Employees, past and present.", constraints: *required}
      - {name: leavers, data_type: int64, description: Employees in the group who have left., constraints: *required}
      - name: attrition_rate
        data_type: float64
        description: Leavers / employees, from 0 to 1.
      - {name: salary_rank, data_type: int64, description: "The band's order, 1 for the lowest."}

unit_tests:
  - name: attrition_counts_identical_employees_and_unknown_salaries
    model: hr_attrition
    given:
      - input: ref('salary_bands')
        rows: [{salary: low, salary_rank: 1}]
      - input: ref('int_hr__staff')
        format: csv
        rows: |
          department,salary,has_left
          IT,low,true
          IT,low,false
          IT,low,false
          IT,low,false
          IT,,true
    expect:
      rows:
        - {salary: low, employees: 4, leavers: 1, attrition_rate: 0.25, salary_rank: 1}
        - {salary: null, employees: 1, leavers: 1, attrition_rate: 1, salary_rank: null}

exposures:
  - name: department_salary_left
    description: One anonymous row for each employee, for a data lake.
    type: application
    owner: {name: Headrace}
    depends_on: [ref('hr_department_salary_left')]
    config:
      meta:
        format: parquet
        file_name: department_salary_left.parquet
        destination_env: HR_LAKE_URL
        columns: [department, salary, left]
