# The template of the stack in which an apply waits. src/handler/cloudformation/terraform.rs answers
# its custom resources.

locals {
  function = join(":", compact(["${var.gatepost}-api", var.grant]))
  request = {
    ServiceToken   = { "Fn::Sub" = "arn:$${AWS::Partition}:lambda:$${AWS::Region}:$${AWS::AccountId}:function:${local.function}" }
    ServiceTimeout = 600
    Release        = [for name in keys(local.pieces) : { Ref = name }]
  }

  template = {
    Description = "Terraform's record of a gatepost release. If it is deleted, the next apply releases again."
    Parameters = merge(
      { for name in keys(local.pieces) : name => { Type = "String", NoEcho = true } },
      { StartBy = { Type = "String" } },
    )
    Resources = {
      Handle = { Type = "AWS::CloudFormation::WaitConditionHandle" }
      # Retain means that a delete does not call gatepost, which may be gone by then.
      Start = {
        Type           = "Custom::GatepostTerraformRelease"
        DeletionPolicy = "Retain"
        Properties     = merge(local.request, { Handle = { Ref = "Handle" }, StartBy = { Ref = "StartBy" } })
      }
      # 12 hours is the most that it takes.
      # https://docs.aws.amazon.com/AWSCloudFormation/latest/UserGuide/aws-resource-cloudformation-waitcondition.html
      Wait = {
        Type       = "AWS::CloudFormation::WaitCondition"
        DependsOn  = "Start"
        Properties = { Handle = { Ref = "Handle" }, Timeout = "43200" }
      }
      Result = {
        Type           = "Custom::GatepostTerraformRelease"
        DeletionPolicy = "Retain"
        DependsOn      = "Wait"
        Properties     = local.request
      }
    }
    Outputs = {
      Change         = { Value = terraform_data.release.id }
      Id             = { Value = { "Fn::GetAtt" = ["Result", "Id"] } }
      TaskDefinition = { Value = { "Fn::GetAtt" = ["Result", "TaskDefinition"] } }
    }
  }
}
